<?xml version="1.0" encoding="UTF-8"?>
<!-- The threads of the applications that wait for locks and calls, and their own record. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example</groupId><artifactId>apps</artifactId><version>1</version></parent>
  <artifactId>waits-workload</artifactId>
</project>
