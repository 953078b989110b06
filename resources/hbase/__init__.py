"""Daily event tables in HBase, through its Thrift 1 gateway and happybase."""
