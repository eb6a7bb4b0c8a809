"""Compare: the pooled model beside other methods."""
