encryptionsalt: v1:V1k1+Cb4LGw=:v1:swWJ1F3c0Abgio+2:6XhmPSEjqhRysnzuNwkJKIYZD8aclA==
config:
  gcp:project: demo
