"""The web application of the Serve task: search, clerical review and `POST /match`."""
