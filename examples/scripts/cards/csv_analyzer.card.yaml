name: csv_analyzer
version: 1.0.0
description: Gives the count, sum, mean, median and range of a column of numbers in a CSV file.
entrypoint: ["python", "agents/csv_analyzer.py"]
inputs:
  input_file:
    type: file
    description: A CSV file in UTF-8 whose first row names the columns.
    required: true
  column_name:
    type: string
    description: The column to analyse.
    required: true
outputs:
  type: object
requires: ["python>=3.9"]
tags: [csv, statistics]
examples:
  - What is the mean of the amount column?
