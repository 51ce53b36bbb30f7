"""The long-lived door: JSON-RPC 2.0 on stdio."""
