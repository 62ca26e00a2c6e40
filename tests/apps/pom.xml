<?xml version="1.0" encoding="UTF-8"?>
<!-- Real applications that stage the incidents. Each module is one set of library versions. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId>
  <artifactId>apps</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <modules>
    <module>agent-classes</module>
    <module>pools-workload</module>
    <module>pools-jedis-2.9</module>
    <module>pools-jedis-3</module>
    <module>pools-jedis-4</module>
    <module>pools-jedis-newest</module>
    <module>pools-fat-jar</module>
    <module>spring-1.8</module>
    <module>spring-2.1</module>
    <module>spring-2.2</module>
    <module>spring-newest</module>
    <module>spring-boot-2</module>
    <module>spring-boot-3</module>
    <module>lettuce-5.3</module>
    <module>lettuce-6.2</module>
    <module>lettuce-newest</module>
    <module>client-errors</module>
    <module>redisson</module>
    <module>waits-workload</module>
    <module>waits-redisson</module>
    <module>waits-redisson-3.20</module>
    <module>waits-spring</module>
    <module>cache-jedis</module>
    <module>batches-lettuce</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>8</maven.compiler.release>
    <maven.test.skip>true</maven.test.skip>
    <maven.resources.skip>true</maven.resources.skip>
    <apps.output>${maven.multiModuleProjectDirectory}/../../target/tmp/apps</apps.output>
    <apps.sources>src</apps.sources>
  </properties>

  <dependencies>
    <!-- Without it, SLF4J complains on standard error. -->
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>1.7.36</version><scope>runtime</scope></dependency>
  </dependencies>

  <build>
    <directory>${apps.output}/${project.artifactId}</directory>
    <sourceDirectory>${apps.sources}</sourceDirectory>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
        <configuration>
          <compilerArgs>
            <!-- `options` only says that Java 8 is old; `path` is about the manifests of libraries. -->
            <arg>-Xlint:all,-options,-path</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution>
            <phase>compile</phase>
            <goals><goal>build-classpath</goal></goals>
            <configuration>
              <outputFile>${project.build.directory}/classpath</outputFile>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
