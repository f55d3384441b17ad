// swift-tools-version: 6.2
import Foundation
import PackageDescription

// A program of your own names Tidemark's git URL here. This one takes the repository that it lies in.
let repository = URL(filePath: Context.packageDirectory).deletingLastPathComponent().deletingLastPathComponent()

let package = Package(
    name: "Pantry",
    dependencies: [.package(url: repository.absoluteString, branch: "main")],
    targets: [
        .executableTarget(
            name: "Pantry", dependencies: [.product(name: "Tidemark", package: repository.lastPathComponent)])
    ]
)
