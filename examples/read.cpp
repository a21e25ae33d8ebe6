// c++ -std=c++17 read.cpp -lonnxruntime -lturbojpeg -o read, and then: ./read model-standalone.onnx photo.jpg
#include <onnxruntime_cxx_api.h>
#include <turbojpeg.h>
#include <clocale>
#include <fstream>

int main(int count, char** arguments) {
  Ort::Env environment;
  std::ifstream file(count == 3 ? arguments[2] : "", std::ios::binary);
  std::vector<uint8_t> jpeg(std::istreambuf_iterator<char>(file), {});
  tjhandle decoder = tj3Init(TJINIT_DECOMPRESS);
  if (tj3DecompressHeader(decoder, jpeg.data(), jpeg.size())) return std::fputs("Give a graph and a JPEG.\n", stderr), 2;
  const int64_t shape[] = {tj3Get(decoder, TJPARAM_JPEGHEIGHT), tj3Get(decoder, TJPARAM_JPEGWIDTH), 3};
  auto image = Ort::Value::CreateTensor<uint8_t>(Ort::AllocatorWithDefaultOptions(), shape, 3);
  if (tj3Decompress8(decoder, jpeg.data(), jpeg.size(), image.GetTensorMutableData<uint8_t>(), 0, TJPF_RGB)) return 3;

  Ort::Session session(environment, arguments[1], Ort::SessionOptions());
  const char *input = "image", *outputs[] = {"text", "confidence"};
  auto results = session.Run(Ort::RunOptions(), &input, &image, 1, outputs, 2);

  std::setlocale(LC_CTYPE, "C.UTF-8");
  auto size = results[0].GetTensorTypeAndShapeInfo().GetShape();
  for (int64_t row = 0; row < size[0]; row++) {
    for (int64_t place = 0; place < size[1]; place++)
      if (int32_t code = results[0].At<int32_t>({row, place})) std::printf("%lc", code);
    std::printf("\t%.3f\n", results[1].At<float>({row}));
  }
}
