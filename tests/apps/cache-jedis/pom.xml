<?xml version="1.0" encoding="UTF-8"?>
<!-- A healthy service that keeps its pages in a cluster. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>cache-jedis</artifactId>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>waits-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>5.0.2</version></dependency>
  </dependencies>
</project>
