# Adds the project to the agent. These files belong in the project's .devcontainer/dnsmoat/.
services:
  agent:
    volumes:
      - ../..:/workspace
      # Otherwise the agent could rewrite its own rules and its own container for the next start.
      - ..:/workspace/.devcontainer:ro
