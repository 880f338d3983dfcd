"""The primitives of compiled code: SIMD types, random streams and linear algebra.

A lane is one replication's element of a `Float64x8`. Buffer sizes are counted in rows, and a row is one
`Float64x8`.
"""
