<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ebbline</groupId>
  <artifactId>local-hbase</artifactId>
  <version>1</version>
  <description>The jars of a standalone HBase, and the Thrift library for a gateway in front of it.</description>
  <properties>
    <hbase.version>2.6.4-hadoop3</hbase.version>
    <log4j.version>2.17.2</log4j.version>
  </properties>
  <dependencies>
    <dependency><groupId>org.apache.hbase</groupId><artifactId>hbase-server</artifactId><version>${hbase.version}</version></dependency>
    <dependency><groupId>org.apache.thrift</groupId><artifactId>libthrift</artifactId><version>0.14.1</version></dependency>
    <dependency><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-core</artifactId><version>${log4j.version}</version></dependency>
    <dependency><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId><version>${log4j.version}</version></dependency>
    <dependency><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-1.2-api</artifactId><version>${log4j.version}</version></dependency>
  </dependencies>
  <profiles>
    <profile>
      <id>apache-gateway</id>
      <dependencies>
        <dependency><groupId>org.apache.hbase</groupId><artifactId>hbase-thrift</artifactId><version>${hbase.version}</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
