# The broker's image, which contrib/kubernetes/broker.yaml names. In this folder:
#   podman build -t registry.example.com/postern .
FROM docker.io/library/debian:12-slim AS build
COPY . /src
WORKDIR /src
RUN contrib/dev deb

FROM docker.io/library/debian:12-slim
COPY --from=build /src/build/package/*.deb /tmp/
# Without the second package, apt would bring in all of systemd to add one user.
RUN apt-get update && apt-get install -y /tmp/*.deb systemd-standalone-sysusers \
    && rm -r /tmp/*.deb /var/lib/apt/lists/* \
    && install -d -m 700 -o 10128 -g 10128 /var/lib/postern
USER 10128:10128
ENV HOME=/var/lib/postern
EXPOSE 3128 9128
CMD ["postern", "serve"]
