"""Single-pass regression with HC0 intervals.

Row arrays are variable-major: their shape is (variable_count, row_count), and the variables are the
constant 1, the features and the response. The design vector a is a row without its response.
"""
