# Toolwicket alone, on an empty image: see docs/install.md.
ARG GO_IMAGE=docker.io/library/golang:1.26

FROM $GO_IMAGE AS build
WORKDIR /src
# With .git, from which Go takes the version.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /image/usr/bin/toolwicket ./cmd/toolwicket \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -D -m 644 LICENSE /image/usr/share/doc/toolwicket/LICENSE \
 && packaging/licences >/image/usr/share/doc/toolwicket/THIRD-PARTY-LICENSES \
 && install -d -m 1777 /image/tmp \
 && install -d -m 700 /home-folder/data

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /home-folder/ /var/lib/toolwicket/
USER 65532:65532
ENV PATH=/usr/bin HOME=/var/lib/toolwicket TOOLWICKET_DATA=/var/lib/toolwicket/data TOOLWICKET_LISTEN=0.0.0.0:7878
VOLUME /var/lib/toolwicket
EXPOSE 7878
ENTRYPOINT ["toolwicket"]
CMD ["serve"]
