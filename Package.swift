// swift-tools-version: 6.2
import PackageDescription

let strict: [SwiftSetting] = [.treatAllWarnings(as: .error)]

// Each target lists exactly the modules that it imports. `make test` fails on an import that is not listed.
func module(_ name: String, imports dependencies: [Target.Dependency], embedding files: [String] = []) -> Target {
    .target(name: name, dependencies: dependencies, resources: files.map { .embedInCode($0) }, swiftSettings: strict)
}

func executable(_ name: String, in path: String, imports dependencies: [Target.Dependency]) -> Target {
    .executableTarget(name: name, dependencies: dependencies, path: path, swiftSettings: strict)
}

func system(_ name: String, debian package: String) -> Target {
    .systemLibrary(name: name, path: "Sources/System/\(name)", providers: [.apt([package])])
}

let package = Package(
    name: "Tidemark",
    products: [
        .library(name: "Tidemark", targets: ["Tidemark"]),
        .library(name: "TidemarkImport", targets: ["TidemarkImport"]),
        .library(name: "TidemarkModeling", targets: ["TidemarkModeling"]),
        .library(name: "TidemarkSync", targets: ["TidemarkSync"]),
        .library(name: "TidemarkLocalHub", targets: ["TidemarkLocalHub"]),
        .executable(name: "tidemark", targets: ["TidemarkCLI"]),
    ],
    targets: [
        system("CArchive", debian: "libarchive-dev"),
        system("CCSV", debian: "libcsv-dev"),
        system("CCurl", debian: "libcurl4-openssl-dev"),
        system("CExpat", debian: "libexpat1-dev"),
        system("CLinux", debian: "libc6-dev"),
        system("CMicroHTTPD", debian: "libmicrohttpd-dev"),
        system("CPCRE2", debian: "libpcre2-dev"),
        system("CPostgres", debian: "libpq-dev"),
        system("CSodium", debian: "libsodium-dev"),
        system("CSQLite", debian: "libsqlite3-dev"),
        system("CSystemd", debian: "libsystemd-dev"),
        system("CUnicode", debian: "libutf8proc-dev"),
        system("CVector", debian: "libc6-dev"),
        system("CZstd", debian: "libzstd-dev"),

        module("TidemarkBase", imports: ["CVector"]),
        module("TidemarkMerge", imports: ["TidemarkBase"]),
        module("TidemarkModel", imports: ["TidemarkBase", "TidemarkMerge", "TidemarkRoles", "CPCRE2", "CUnicode"]),
        module("TidemarkRoles", imports: ["TidemarkBase", "TidemarkMerge"]),
        module("TidemarkHashing", imports: ["TidemarkBase", "CSodium"]),
        module("TidemarkContent", imports: ["TidemarkBase", "TidemarkHashing"]),
        module("TidemarkOS", imports: ["TidemarkBase"]),
        module("TidemarkSQLite", imports: ["TidemarkBase", "TidemarkOS", "CLinux", "CSQLite"]),
        module(
            "TidemarkStore",
            imports: [
                "TidemarkBase", "TidemarkContent", "TidemarkHashing", "TidemarkMerge", "TidemarkModel", "TidemarkOS",
                "TidemarkRoles", "TidemarkSQLite", "CVector",
            ]),
        module(
            "Tidemark",
            imports: [
                "TidemarkBase", "TidemarkHashing", "TidemarkMerge", "TidemarkModel", "TidemarkOS", "TidemarkSQLite",
                "TidemarkStore",
            ]),
        module(
            "TidemarkImport",
            imports: [
                "Tidemark", "TidemarkBase", "TidemarkHashing", "TidemarkMerge", "TidemarkModel", "TidemarkOS",
                "TidemarkStore", "CArchive", "CCSV",
            ]),
        module(
            "TidemarkModeling",
            imports: ["Tidemark", "TidemarkBase", "TidemarkImport", "TidemarkModel", "TidemarkOS", "CExpat"]),
        module(
            "TidemarkProtocol",
            imports: ["TidemarkBase", "TidemarkHashing", "TidemarkMerge", "TidemarkOS", "TidemarkRoles", "CZstd"]),
        module(
            "TidemarkSync",
            imports: [
                "Tidemark", "TidemarkBase", "TidemarkHashing", "TidemarkMerge", "TidemarkOS", "TidemarkProtocol",
                "TidemarkRoles", "TidemarkSQLite", "TidemarkStore", "CCurl",
            ]),
        module("TidemarkService", imports: ["TidemarkBase", "TidemarkOS", "CMicroHTTPD", "CSystemd"]),
        module(
            "TidemarkHub",
            imports: [
                "TidemarkBase", "TidemarkContent", "TidemarkHashing", "TidemarkMerge", "TidemarkOS", "TidemarkProtocol",
                "TidemarkRoles", "TidemarkSQLite", "TidemarkService", "CLinux", "CPostgres",
            ]),
        module(
            "TidemarkLocalHub",
            imports: ["TidemarkBase", "TidemarkHub", "TidemarkOS", "TidemarkProtocol", "TidemarkSync"]),
        module(
            "TidemarkDaemon",
            imports: [
                "Tidemark", "TidemarkBase", "TidemarkHashing", "TidemarkImport", "TidemarkOS", "TidemarkSQLite",
                "TidemarkService", "TidemarkStore", "TidemarkSync", "CLinux",
            ],
            embedding: ["index.html", "style.css", "app.js", "parts.js", "table.js", "object.js", "lists.js"].map {
                "Web/Page/" + $0
            }),
        executable(
            "TidemarkCLI", in: "Sources/TidemarkCLI",
            imports: [
                "Tidemark", "TidemarkBase", "TidemarkDaemon", "TidemarkHub", "TidemarkImport", "TidemarkLocalHub",
                "TidemarkModel",
                "TidemarkModeling", "TidemarkOS", "TidemarkProtocol", "TidemarkRoles", "TidemarkSQLite",
                "TidemarkService", "TidemarkStore", "TidemarkSync", "CLinux",
            ]),

        // No product includes any of the targets below.
        executable("tidemark-bench", in: "Benchmarks/Library", imports: ["Tidemark", "TidemarkOS", "CSQLite"]),
        executable(
            "tidemark-bench-fleet", in: "Benchmarks/Fleet",
            imports: ["TidemarkBase", "TidemarkMerge", "TidemarkOS", "TidemarkProtocol"]),
        executable(
            "tidemark-simulator", in: "Tests/Simulator",
            imports: [
                "Oracle", "TestSupport", "Tidemark", "TidemarkBase", "TidemarkHashing", "TidemarkHub", "TidemarkImport",
                "TidemarkMerge",
                "TidemarkOS", "TidemarkProtocol", "TidemarkRoles", "TidemarkSQLite", "TidemarkStore", "TidemarkSync",
            ]),
        .target(name: "Oracle", path: "Tests/Oracle", swiftSettings: strict),
        .target(
            name: "TestSupport", dependencies: ["TidemarkBase", "TidemarkOS"], path: "Tests/Support",
            swiftSettings: strict),
        .testTarget(
            name: "TidemarkTests",
            dependencies: [
                "TestSupport", "Tidemark", "TidemarkBase", "TidemarkDaemon", "TidemarkHashing", "TidemarkHub",
                "TidemarkImport", "TidemarkLocalHub", "TidemarkMerge", "TidemarkModel", "TidemarkModeling",
                "TidemarkOS",
                "TidemarkProtocol", "TidemarkRoles", "TidemarkSQLite", "TidemarkService", "TidemarkStore",
                "TidemarkSync", "CSQLite",
            ], exclude: ["Golden/1", "Golden/2"]),
    ]
)

// libFuzzer brings its own `main`, so this target links only in `make fuzz`.
if Context.environment["TIDEMARK_FUZZ"] != nil {
    package.targets.append(
        executable(
            "tidemark-fuzz", in: "Tests/Fuzzer",
            imports: [
                "Tidemark", "TidemarkBase", "TidemarkHub", "TidemarkImport", "TidemarkMerge", "TidemarkModel",
                "TidemarkOS", "TidemarkProtocol", "TidemarkRoles", "TidemarkStore",
            ]))
}
