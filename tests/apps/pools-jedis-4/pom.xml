<?xml version="1.0" encoding="UTF-8"?>
<!-- The stock ClusterPipeline, before Jedis built connections with a builder. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>pools-jedis-4</artifactId>
  <properties><apps.sources>../pools-jedis-newest/src</apps.sources></properties>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>pools-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>4.4.8</version></dependency>
    <dependency><groupId>org.apache.commons</groupId><artifactId>commons-pool2</artifactId><version>2.11.1</version></dependency>
  </dependencies>
</project>
