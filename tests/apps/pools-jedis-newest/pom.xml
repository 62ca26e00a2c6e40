<?xml version="1.0" encoding="UTF-8"?>
<!-- The stock ClusterPipeline. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>pools-jedis-newest</artifactId>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>pools-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>8.0.2</version></dependency>
    <dependency><groupId>org.apache.commons</groupId><artifactId>commons-pool2</artifactId><version>2.13.1</version></dependency>
  </dependencies>
</project>
