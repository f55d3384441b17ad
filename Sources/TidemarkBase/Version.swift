/// The release number, which `tidemark --version` prints.
package let productVersion: String = "0.2.0"
