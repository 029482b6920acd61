FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && mkdir /data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/drover /usr/local/bin/drover
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
ENV DROVER_LISTEN=0.0.0.0:8080 DROVER_DB=/data/drover.db
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/drover"]
