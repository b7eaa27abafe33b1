#include "ir/strings.h"

#include <cstring>

namespace brz {

using Handle = StringPool::Handle;

static_assert(sizeof(Handle) == 8);

Tensor string_tensor(Ints dims, std::vector<std::string> texts) {
  struct Storage {
    std::vector<std::string> texts;
    std::vector<Handle> handles;
  };
  const auto storage = std::make_shared<Storage>(Storage{std::move(texts)});
  for (const std::string& text : storage->texts) {
    storage->handles.push_back(text.empty() ? nullptr : &text);
  }
  Tensor tensor = Tensor::borrow(DType::string, std::move(dims),
                                 static_cast<const void*>(storage->handles.data()), storage);
  if (tensor.count() != std::ssize(storage->texts)) {
    fail_invalid("{} has {} elements, not {}", tensor.type(), tensor.count(),
                 storage->texts.size());
  }
  return tensor;
}

std::string_view text_at(const Tensor& tensor, int64_t position) {
  Handle handle = nullptr;
  std::memcpy(static_cast<void*>(&handle), tensor.data() + (position * sizeof(Handle)),
              sizeof(Handle));
  return handle == nullptr ? std::string_view() : *handle;
}

Tensor deep_copy(const Tensor& tensor) {
  if (tensor.dtype() != DType::string) return tensor.clone();
  std::vector<std::string> texts;
  texts.reserve(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) texts.emplace_back(text_at(tensor, i));
  return string_tensor(tensor.dims(), std::move(texts));
}

Handle StringPool::intern(std::string_view text) {
  if (text.empty()) return nullptr;
  const auto found = texts_.find(text);
  return &*(found != texts_.end() ? found : texts_.emplace(text).first);
}

Tensor StringPool::intern(const Tensor& texts) {
  Tensor pooled = Tensor::allocate(DType::string, texts.dims());
  for (int64_t i = 0; i < texts.count(); ++i) {
    pooled.elements<Handle>()[i] = intern(text_at(texts, i));
  }
  return pooled;
}

}  // namespace brz
