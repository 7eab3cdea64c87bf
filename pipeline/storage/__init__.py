"""Files and folders on a local disk, HDFS or S3."""
