# dnsmoat beside an agent. Build the image as the Dockerfile says, then: docker compose up -d
services:
  dnsmoat:
    image: dnsmoat
    command: ["serve", "-e", "listen ${DNSMOAT_ADDRESS:-172.30.53.2}"]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ./dnsmoat.conf:/etc/dnsmoat/dnsmoat.conf:ro
      - state:/var/lib/dnsmoat
    networks:
      outside: {}
      sandbox:
        ipv4_address: ${DNSMOAT_ADDRESS:-172.30.53.2}

  agent:
    image: ${AGENT_IMAGE:-debian:bookworm-slim}
    command: ["sleep", "infinity"]
    init: true
    depends_on: [dnsmoat]
    # One address only: Docker takes a denial as a reason to ask the next.
    dns: ["${DNSMOAT_ADDRESS:-172.30.53.2}"]
    dns_search: ["."]
    cap_drop: [NET_RAW, NET_ADMIN]
    security_opt: ["no-new-privileges:true"]
    networks: [sandbox]

networks:
  outside: {}
  sandbox:
    # Nothing leads out of this network, not even to an allowed name. docs/docker.md says how to
    # open it.
    internal: true
    ipam:
      config:
        - subnet: ${SANDBOX_SUBNET:-172.30.53.0/24}

volumes:
  state: {}
