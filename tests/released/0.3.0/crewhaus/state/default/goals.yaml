version: 1
goals:
  - id: "goal-0001"
    title: "Shops"
    status: "proven"
    target: 12
    current: 4.5
    unit: "shops"
    createdAt: "2027-01-15T08:00:00.000Z"
    updatedAt: "2027-01-15T08:00:00.000Z"
    proofs:
      - toolUseId: "c1"
        sessionId: "sess_84097828fc31a8c8"
        toolName: "Bash"
        inputHash: "sha256:43b91e6558d930fbb1bc3e3a6d107142167d43b1e5eec34ab16dfde0280ec478"
        resultDigest: "$ make test → ok"
        verifiedAt: "2027-01-15T08:00:00.000Z"
        lifeloop: "bound"
