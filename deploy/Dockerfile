# One of Flotilla's programs on a small base. "make images" builds the programs
# and gives their folder as the context.
ARG BASE=alpine:3.22.1
FROM ${BASE}

# A volume mounted here starts out with this owner.
COPY --chown=65532:65532 home /home/flotilla
ENV HOME=/home/flotilla
WORKDIR /home/flotilla
USER 65532:65532
CMD ["sh", "-c", "exec $PROGRAM"]

ARG PROGRAM
ENV PROGRAM=${PROGRAM}
COPY ${PROGRAM} /usr/local/bin/
