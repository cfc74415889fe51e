"""The call log: what happened to each call. Its row, its log line and its spans are all made from one `OpenCall`."""
