<?xml version="1.0" encoding="UTF-8"?>
<!-- The pipeline helper in a Spring Boot jar, on a version of Jedis that is known to leak. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>pools-fat-jar</artifactId>
  <properties><apps.sources>../pools-jedis-2.9/src</apps.sources></properties>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>pools-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>2.10.0</version></dependency>
  </dependencies>
  <build>
    <finalName>shop</finalName>
    <plugins>
      <plugin>
        <groupId>org.springframework.boot</groupId>
        <artifactId>spring-boot-maven-plugin</artifactId>
        <version>2.7.18</version>
        <executions><execution><goals><goal>repackage</goal></goals></execution></executions>
      </plugin>
    </plugins>
  </build>
</project>
