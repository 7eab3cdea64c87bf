"""Files and folders on a disk, HDFS or S3, whatever they hold."""
