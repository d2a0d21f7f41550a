# `make image` builds the static binaries, puts them in target/image, and then builds this.
FROM scratch
COPY target/image/quorate target/image/quorate-node target/image/quorate-operator /usr/local/bin/
ENV PATH=/usr/local/bin
# Numeric, so that the kubelet can tell that it is not root. Any other user works as well.
USER 65532:65532
ENTRYPOINT ["quorate"]
