apiVersion: v1
kind: Role
metadata: {name: !!binary 6Q==}
