# A server's new tool or prompt waits for a review, so the agent's list has not changed.
server:
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
  - server-stateless:sep-2575-server-sends-prompts-list-changed-on-subscription
