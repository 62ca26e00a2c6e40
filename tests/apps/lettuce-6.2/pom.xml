<?xml version="1.0" encoding="UTF-8"?>
<!-- The same service on the last Lettuce whose reactive MGET reads one slot after another. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>lettuce-6.2</artifactId>
  <properties><apps.sources>../lettuce-newest/src</apps.sources></properties>
  <dependencies>
    <dependency><groupId>io.lettuce</groupId><artifactId>lettuce-core</artifactId><version>6.2.4.RELEASE</version></dependency>
    <dependency><groupId>org.apache.commons</groupId><artifactId>commons-pool2</artifactId><version>2.11.1</version></dependency>
    <!-- Reactor's classes carry these annotations, and javac warns without them. -->
    <dependency><groupId>com.google.code.findbugs</groupId><artifactId>jsr305</artifactId><version>3.0.2</version><scope>provided</scope></dependency>
  </dependencies>
</project>
