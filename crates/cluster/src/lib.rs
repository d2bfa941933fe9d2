//! Finds a Kubernetes cluster as kubectl does, and talks to it.
