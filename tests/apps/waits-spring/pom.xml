<?xml version="1.0" encoding="UTF-8"?>
<!-- A service on Spring Boot 3 with its defaults, and so on Lettuce's shared connection. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>waits-spring</artifactId>
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <maven.compiler.proc>none</maven.compiler.proc>
  </properties>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>waits-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-autoconfigure</artifactId><version>3.3.13</version></dependency>
    <dependency><groupId>org.springframework.data</groupId><artifactId>spring-data-redis</artifactId><version>3.3.13</version></dependency>
    <dependency><groupId>org.springframework.integration</groupId><artifactId>spring-integration-redis</artifactId><version>6.3.11</version></dependency>
    <dependency><groupId>io.lettuce</groupId><artifactId>lettuce-core</artifactId><version>6.3.2.RELEASE</version></dependency>
    <dependency><groupId>org.apache.commons</groupId><artifactId>commons-pool2</artifactId><version>2.12.1</version></dependency>
    <dependency><groupId>com.google.code.findbugs</groupId><artifactId>jsr305</artifactId><version>3.0.2</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>2.0.16</version><scope>runtime</scope></dependency>
  </dependencies>
</project>
