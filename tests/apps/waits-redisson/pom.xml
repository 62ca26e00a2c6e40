<?xml version="1.0" encoding="UTF-8"?>
<!-- A service on Redisson's locks and pools, with a Jedis pool beside them. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>waits-redisson</artifactId>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>waits-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>org.redisson</groupId><artifactId>redisson</artifactId><version>3.45.1</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>5.0.2</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>2.0.16</version><scope>runtime</scope></dependency>
  </dependencies>
</project>
