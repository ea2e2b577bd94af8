encryptionsalt: v1:s/Op/eoR2Y4=:v1:lRMcGEH4yUXEdUz9:74/eChh8UgC6uHYcTcwXfcFNLse/tg==
config:
  gcp:project: demo
