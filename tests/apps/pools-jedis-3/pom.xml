<?xml version="1.0" encoding="UTF-8"?>
<!-- The same helper. This commons-pool2 is the only one with its field names. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>pools-jedis-3</artifactId>
  <properties><apps.sources>../pools-jedis-2.9/src</apps.sources></properties>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>pools-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>3.7.1</version></dependency>
    <dependency><groupId>org.apache.commons</groupId><artifactId>commons-pool2</artifactId><version>2.10.0</version></dependency>
  </dependencies>
</project>
