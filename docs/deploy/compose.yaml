# Three coordinators and two workers on one machine. Jobs read /input and write under /data.
name: raftmr

x-raftmr: &raftmr
  image: raftmr
  pull_policy: never
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    certs: { condition: service_completed_successfully }

x-coordinator: &coordinator
  <<: *raftmr
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    RAFTMR_PEERS: n1=n1:7100,n2=n2:7100,n3=n3:7100
    RAFTMR_LISTEN: ":7100"
    RAFTMR_METRICS: ":7101"
    RAFTMR_DATA: /var/lib/raftmr/data
    RAFTMR_CERTS: /etc/raftmr/certs

services:
  # Makes the authority once, and gives each role a volume with only its own key.
  certs:
    image: raftmr
    pull_policy: never
    user: root
    network_mode: none
    entrypoint: [bash, -ec]
    command:
      - |
        [ -e /certs/authority/all ] || raftmr certs /certs/authority/all
        cd /certs/authority/all
        for role in coordinator worker client; do
          install -o raftmr -m 400 ca.crt $$role.crt $$role.key /certs/$$role
        done
    volumes:
      - authority:/certs/authority
      - coordinator-certs:/certs/coordinator
      - worker-certs:/certs/worker
      - client-certs:/certs/client

  n1:
    <<: *coordinator
    command: [coordinator, --id, n1]
    volumes: ["n1:/var/lib/raftmr", "coordinator-certs:/etc/raftmr/certs:ro"]
  n2:
    <<: *coordinator
    command: [coordinator, --id, n2]
    volumes: ["n2:/var/lib/raftmr", "coordinator-certs:/etc/raftmr/certs:ro"]
  n3:
    <<: *coordinator
    command: [coordinator, --id, n3]
    volumes: ["n3:/var/lib/raftmr", "coordinator-certs:/etc/raftmr/certs:ro"]

  worker:
    <<: *raftmr
    command: [worker]
    restart: unless-stopped
    deploy: { replicas: 2 }
    # Time to finish the running tasks.
    stop_grace_period: 10m
    environment:
      RAFTMR_CLUSTER: n1:7100,n2:7100,n3:7100
      RAFTMR_METRICS: ":7201"
      RAFTMR_DATA: /var/lib/raftmr/data
      RAFTMR_CERTS: /etc/raftmr/certs
    volumes:
      - /var/lib/raftmr
      - worker-certs:/etc/raftmr/certs:ro
      - ${INPUT:-../../examples/data}:/input:ro
      - data:/data

  # Started only by `docker compose run client ARGUMENTS`.
  client:
    <<: *raftmr
    profiles: [client]
    command: [status]
    environment:
      RAFTMR_CLUSTER: n1:7100,n2:7100,n3:7100
      RAFTMR_CERTS: /etc/raftmr/certs
    volumes:
      - client-certs:/etc/raftmr/certs:ro
      - ${INPUT:-../../examples/data}:/input:ro
      - data:/data

volumes:
  authority:
  coordinator-certs:
  worker-certs:
  client-certs:
  n1:
  n2:
  n3:
  data:
