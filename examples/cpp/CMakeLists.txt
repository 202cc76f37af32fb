cmake_minimum_required(VERSION 3.22)
project(convert_example LANGUAGES CXX)

find_package(pt2onnx 0.1 REQUIRED)

add_executable(convert_example main.cc)
target_link_libraries(convert_example PRIVATE pt2onnx::pt2onnx)
