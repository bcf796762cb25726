"""A copy of a file without some of its rows, and the same in all else.

rules       which rows go, and what a sweep found
formats     tells a file's format, unpacks it, and reads the copy back to check it
texts       delimited text and JSON, whose other rows keep their bytes
columnar    Parquet, whose other rows keep their types and values
workbooks   Excel, whose other cells keep their formats and formulas
mentions    ids that stand anywhere else in a file
"""
