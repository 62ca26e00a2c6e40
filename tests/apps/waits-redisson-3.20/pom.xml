<?xml version="1.0" encoding="UTF-8"?>
<!-- The same service on a Redisson whose watchdog and pools are built differently. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>waits-redisson-3.20</artifactId>
  <properties><apps.sources>../waits-redisson/src</apps.sources></properties>
  <dependencies>
    <dependency><groupId>com.example</groupId><artifactId>waits-workload</artifactId><version>1</version></dependency>
    <dependency><groupId>org.redisson</groupId><artifactId>redisson</artifactId><version>3.20.1</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>5.0.2</version></dependency>
  </dependencies>
</project>
