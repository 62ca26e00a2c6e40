<?xml version="1.0" encoding="UTF-8"?>
<!-- Libraries only: fixes are tried on them. Its factory asks for a topology provider in a new way. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>spring-newest</artifactId>
  <dependencies>
    <dependency><groupId>org.springframework.data</groupId><artifactId>spring-data-redis</artifactId><version>4.1.0</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>7.4.1</version></dependency>
  </dependencies>
</project>
