#!/usr/bin/env bash
# Runs a command with Spark 3.5 in place of the pyspark that is installed:
#
#     tests/spark35.sh pytest -m spark
#
# Needs micromamba and Maven, which fetch pyspark and its Connect server once, into ~/.cache.
set -euo pipefail
version=3.5.5
cache=~/.cache/data-washing-machine/spark-$version
site=$cache/lib/python3.11/site-packages
export SPARK_HOME=$site/pyspark PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH}

if [ ! -f "$SPARK_HOME/jars/spark-connect_2.12-$version.jar" ]; then
  # This Python is never run. It only tells micromamba where the packages go.
  micromamba create -qy -p "$cache" -c conda-forge --no-deps "pyspark=$version" py4j=0.10.9.7 python=3.11
  mvn -q -B dependency:copy -DoutputDirectory="$SPARK_HOME/jars" \
    -Dartifact="org.apache.spark:spark-connect_2.12:$version"
fi
exec "$@"
