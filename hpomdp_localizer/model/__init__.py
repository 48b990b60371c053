"""What both kinds of leaves share: the hierarchy, the operator interface and emissions."""
