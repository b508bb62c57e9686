"""Speed, memory and accuracy, measured beside other libraries. Run each as `python -m benchmarks.NAME`."""
