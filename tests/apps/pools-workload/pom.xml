<?xml version="1.0" encoding="UTF-8"?>
<!-- The threads and the record keeping that every pool application shares. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>pools-workload</artifactId>
</project>
