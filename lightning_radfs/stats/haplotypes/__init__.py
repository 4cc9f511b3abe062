"""A sparse code in which each person is the sum of two haplotypes."""
