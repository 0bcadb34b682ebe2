# The config of postern.service. After a change: systemctl reload postern
# `man postern.yaml` lists every key. The user postern must be able to read each secret's file.

listen: 127.0.0.1:3128
state_dir: /var/lib/postern
