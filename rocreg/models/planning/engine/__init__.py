"""The sampling distributions of binormal studies, on arrays."""
