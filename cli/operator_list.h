#pragma once

#include <string>
#include <vector>

#include "lower/catalog.h"

namespace pt2onnx::cli {

/// The supported operators whose names contain `pattern`, in which `*` stands for any text.
std::vector<lower::CatalogEntry> matching_operators(const std::string& pattern);
std::string operators_as_text(const std::vector<lower::CatalogEntry>& operators);
std::string operators_as_json(const std::vector<lower::CatalogEntry>& operators);

}  // namespace pt2onnx::cli
