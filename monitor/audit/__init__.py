"""The stream's detectors, fitted on a file and applied to it, to vet it before it is a baseline."""
