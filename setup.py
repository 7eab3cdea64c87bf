from pathlib import Path

from setuptools import find_packages, setup

# A package installed as `tokenizers` would shadow Hugging Face's, so these three get a prefix.
BUILT_INS = {
    "dwm_plugins": "plugins",
    "dwm_tokenizers": "tokenizers",
    "dwm_comparators": "comparators",
}
HDFS = ["hdfs-native>=0.14"]
# mrjob and pyspark 3.5 import a module that has left the standard library.
DISTUTILS = "standard-distutils; python_version >= '3.12'"

setup(
    name="data-washing-machine",
    version="0.1.0",
    description=(
        "Unsupervised entity resolution: deduplication, record linkage and golden records "
        "for master data, by fuzzy matching with no labels and no schema."
    ),
    keywords=[
        "entity resolution",
        "record linkage",
        "deduplication",
        "fuzzy matching",
        "golden record",
        "master data",
        "data cleaning",
        "luigi",
    ],
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11,<3.14",
    package_dir=BUILT_INS,
    packages=[
        *find_packages(include=["pipeline", "pipeline.*"]),
        *BUILT_INS,
        *(f"{top}.{name}" for top, folder in BUILT_INS.items() for name in find_packages(folder)),
    ],
    package_data={
        "pipeline": ["py.typed"],
        "pipeline.results": ["report.html", "report.css", "report.js"],
        "pipeline.serve": ["static/*", "templates/*"],
        "": ["machine_code/*"],
        "dwm_comparators.calibrated": ["networks.npz"],
    },
    install_requires=[
        "adbc-driver-manager>=1.13",
        "adbc-driver-postgresql>=1.13",
        "adbc-driver-sqlite>=1.13",
        "anyascii>=0.3.2",
        "babel>=2.14",
        "boto3>=1.36",
        "chardet>=7.8",
        "cleanco>=2.3",
        "cloudpickle>=3",
        "defusedxml>=0.7",  # which openpyxl then uses
        "duckdb>=2",
        "filelock>=3.16",
        "ftfy>=6.3",
        "jellyfish>=1.1",
        "jinja2>=3.1",
        "luigi>=3.8",
        "nicknames>=1",
        "llvmlite>=0.45",
        "numba>=0.62,<0.70",
        "numpy>=2",
        "odfdo>=3.27",
        "openpyxl>=3.1",
        "phonenumberslite>=8.13",
        "pluggy>=1.5",
        "polars>=2.2,<3",
        "psutil>=6",
        "pyarrow>=21",
        "pydantic>=2.10",
        "pyspellchecker>=0.8",
        "pyyaml>=6",
        "rapidfuzz>=3.10",
        "rich>=14",
        "roman>=5",
        "sqlglot>=30,<31",
        "starlette>=1.11",
        "uvicorn>=0.34",
        "xlrd>=2",
        "xlsxwriter>=3.2",
        "xxhash>=3.5",
    ],
    extras_require={
        "spark": ["pyspark[sql]>=3.5", DISTUTILS, *HDFS],
        "spark-connect": ["pyspark[connect]>=3.5", DISTUTILS, *HDFS],
        "hdfs": HDFS,
        "hadoop": [
            *HDFS,
            "mrjob>=0.7.4",
            DISTUTILS,
            "standard-pipes; python_version >= '3.13'",  # which has left it too
        ],
        "benchmarks": ["matplotlib", "scikit-learn", "splink>=5,<6"],
        "training": ["jax", "optax"],
        "dev": [
            "axe-playwright-python",
            "hypothesis",
            "import-linter>=2.18",
            "mypy",
            "networkx",
            "pandas",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "setuptools>=77",
            "types-psutil",
            "types-PyYAML",
            "xlwt",
            "flask",
            "flask-cors",
            "moto[s3]",
        ],
    },
    entry_points={
        "dwm": [
            "dwm_tokenizers = dwm_tokenizers.hooks",
            "dwm_comparators = dwm_comparators",
            "dwm_plugins = dwm_plugins",
        ]
    },
)
