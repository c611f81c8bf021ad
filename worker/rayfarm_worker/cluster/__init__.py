"""The server's side of the cluster, and the protocol that it shares with the actors."""
