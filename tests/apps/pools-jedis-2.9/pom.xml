<?xml version="1.0" encoding="UTF-8"?>
<!-- A home-made pipeline helper on the versions of the original incident. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>pools-jedis-2.9</artifactId>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>pools-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>2.9.0</version></dependency>
    <dependency><groupId>org.apache.commons</groupId><artifactId>commons-pool2</artifactId><version>2.4.2</version></dependency>
  </dependencies>
</project>
