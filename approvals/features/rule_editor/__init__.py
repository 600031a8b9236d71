"""The pages on which admins see agents, write rules and describe steps."""
