# For `serve` and `watch`, without torch. docs/guides/serving.md shows how to run it.
FROM python:3.12-slim-bookworm

RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[video,pdf,heic]" \
    && useradd --create-home --uid 1000 glyphsmith

USER glyphsmith
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["glyphsmith"]
CMD ["serve", "model.onnx", "--host", "0.0.0.0"]
