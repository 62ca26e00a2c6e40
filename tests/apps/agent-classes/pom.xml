<?xml version="1.0" encoding="UTF-8"?>
<!-- Lints the agent's own sources with javac, and fetches the compiler of its checked-in classes,
     which gives the same bytes on every JDK. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>agent-classes</artifactId>
  <properties>
    <apps.sources>../../../src/runtime/jvm/java</apps.sources>
    <maven.compiler.proc>none</maven.compiler.proc>
  </properties>
  <dependencies>
    <dependency><groupId>org.eclipse.jdt</groupId><artifactId>ecj</artifactId><version>3.43.0</version><scope>runtime</scope></dependency>
  </dependencies>
</project>
