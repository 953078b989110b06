"""Every job beside its peers, on generated data, with the results checked equal."""
